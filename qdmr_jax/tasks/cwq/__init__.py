"""ComplexWebQuestions' queries, and the representations that HSP writes on its way to them."""
