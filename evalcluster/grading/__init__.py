"""Which pairs have grades, what the others would cost, and buying them."""
