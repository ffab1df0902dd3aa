"""An export behind HTTP. It needs the `serve` extra."""
