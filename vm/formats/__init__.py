"""Programs in files: MindIR, checkpoints and the text form."""
