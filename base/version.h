#pragma once

#define WRIT_VERSION "0.1.0"
