"""The methods of Wilms et al. (Patch-AAM) and Zhang et al. (Unleashed ASM); docs/methods.md maps their equations."""
