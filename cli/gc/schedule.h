/* Running `writ gc` by itself. */
#pragma once

/*
 * Starts one in the background if the last was a day ago or more; otherwise it costs one stat. A
 * home that has had none starts its clock. It never fails: what goes wrong waits for the next day.
 */
void gc_start_if_due(void);
