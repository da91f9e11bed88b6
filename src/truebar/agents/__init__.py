"""The kinds of agent, and one attempt by any of them."""
