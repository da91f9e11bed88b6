"""For each client library, the wrapper that brings its requests to the gateway. Each loads with its library."""
