"""NormEM's normal form: rules cut steps into small nodes, which are then put in order."""
