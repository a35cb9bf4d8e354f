/* Telling a service manager that the server answers, as sd_notify(3) describes. */
#pragma once

/* Does nothing without $NOTIFY_SOCKET. */
void readiness_announce(void);
