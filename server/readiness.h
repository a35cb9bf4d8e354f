/* Telling systemd that the server is ready. */
#pragma once

/* Connects to $NOTIFY_SOCKET, which a confined server could not. -1 if there is none. */
int readiness_open(void);

/* Says so, unless *fd is -1, and closes it. */
void readiness_announce(int *fd);
