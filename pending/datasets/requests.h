    ROW(DATASET_LIMIT) = {"dataset_limit", NNT_RIGHT_USE, .answer = nnt_answer_dataset_limit},
    ROW(DATASET_FORGET) = {"dataset_forget", NNT_RIGHT_USE, .answer = nnt_answer_dataset_forget},
