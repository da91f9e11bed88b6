"""Tool calls: recording them, and answering them from stand-ins."""
