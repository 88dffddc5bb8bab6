/* A runner's claim on the CPU and the disk. */
#pragma once

/* Takes only time that nothing else wants, as far as the system allows. Call it before any thread
 * starts, since threads inherit it. */
void nnt_runner_become_idle(void);
