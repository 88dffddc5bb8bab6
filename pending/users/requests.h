    ROW(MODEL_PUBLISH) = {"model_publish", NNT_RIGHT_USE, .answer = nnt_answer_model_publish},
    ROW(MODEL_UNPUBLISH) = {"model_unpublish", NNT_RIGHT_USE, .answer = nnt_answer_model_unpublish},
    ROW(PUBLISHED_LIST) = {"published_list", NNT_RIGHT_USE, .answer = nnt_answer_published_list},
