"""`holdtrue explain`: the part of a rule's computation tree that makes it false at one instant."""
