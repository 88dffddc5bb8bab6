logits_cases,
