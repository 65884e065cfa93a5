"""Cars that follow a route among other road users."""
