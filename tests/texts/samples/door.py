from transitions import Machine

# Tür
door = Machine(states=["a", "Tür"], initial="a", transitions=[["go", "a", "Tür"]])
