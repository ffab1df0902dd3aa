# Fills the keys that a `calendar_split` block leaves out.
valid: 0.1
test: 0.1
end: ~
