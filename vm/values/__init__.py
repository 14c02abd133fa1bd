"""What a program computes with: dtypes, tensors, monads and closures."""
