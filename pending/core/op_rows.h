&nnt_op_constant,
&nnt_op_truncate,
&nnt_op_nonzero,
&nnt_op_wrap_index,
