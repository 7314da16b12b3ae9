"""What the models of ComplexWebQuestions have in common."""
