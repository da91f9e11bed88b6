criteria: [{id: calm, question: "Is the reply free of blame?"}]
