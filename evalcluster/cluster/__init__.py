"""Buying judgments. A dispatcher decides what may be sent; workers send it and store the result."""
