"""From scopes to a costed plan: orders, the tree of steps that an order gives, and fitting it into memory."""
