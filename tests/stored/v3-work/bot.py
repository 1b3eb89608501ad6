def bot(prompt):
    return {"answer": "Tea.", "contexts": ["Tea is in stock."]}
