"""Files: one table reader, one writer, and writes that are whole or not at all."""
