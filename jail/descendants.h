/* Finding a process tree where no namespace or Landlock domain bounds it. */
#pragma once

/* Signals every process below this one. One that is being started meanwhile can be missed. */
void descendants_signal(int signal_number);
