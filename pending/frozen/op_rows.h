&nnt_op_widen,
