/* What the server does unasked, as the actor `system`. */
#pragma once

/* The writer's chore, for a struct server. */
void housekeeping_run(void *context);
