"""The two symbols that the nested search knows. A model numbers its others as it likes."""

NEXT_STEP = 0  # closes an action
END = 1  # closes an action, and the graph
