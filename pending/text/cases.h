extern const op_case logits_cases[];
