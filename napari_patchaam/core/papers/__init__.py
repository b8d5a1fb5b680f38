"""The methods of Wilms et al. (Patch-AAM) and Zhang et al. (Unleashed ASM), which docs/methods.md explains."""
