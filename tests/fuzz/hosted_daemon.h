/* A daemon on a thread of this process, with real runners and its files in the scratch folder. */
#pragma once

/* A new connection, for the caller to close. It starts the daemon if that is not running. */
int hosted_daemon_connect(void);

/* Stops it, and keeps its state as that which every later start begins with. */
void hosted_daemon_keep_state(void);

/* Stops it, and forgets all that it has stored since its start. */
void hosted_daemon_reset(void);
