# Gives the staged files the compression and modes that Debian's policy asks for.

set(stage ${CPACK_TEMPORARY_INSTALL_DIRECTORY})
file(GLOB compressed ${stage}/usr/share/man/man*/* ${stage}/usr/share/doc/nnt/changelog)
execute_process(COMMAND gzip -9n ${compressed} COMMAND_ERROR_IS_FATAL ANY)
# Whatever the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${stage} COMMAND_ERROR_IS_FATAL ANY)
