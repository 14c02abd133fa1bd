"""MindSpore calls opvm: a script runs on our kernels, through MindSpore's CPU op plugin."""
