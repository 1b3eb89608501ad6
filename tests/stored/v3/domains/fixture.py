DOMAIN_INFO = {"name": "Fixture", "description": "A stored domain."}
ESSAY_PROMPT = "Why do rivers meander?"
GRADING_PROMPT = "{question} {essay} End with Grade: X"
QUESTIONS = [{"prompt": "Why are deltas fertile?", "reference": "Silt.", "category": "soil"}]
