extern const op_case general_cases[];
