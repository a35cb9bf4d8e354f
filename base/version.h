#pragma once

#define WRIT_VERSION "0.2.0"
