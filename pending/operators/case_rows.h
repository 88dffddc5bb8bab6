general_cases,
