"""The ops that exist only because exports contain them."""
