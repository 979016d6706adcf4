/* All that a program calls on itself. Link with -lvramscope. status.h has the common rules. */
#ifndef VRAMSCOPE_VRAMSCOPE_H
#define VRAMSCOPE_VRAMSCOPE_H

#include <vramscope/adaptors.h>
#include <vramscope/annotate.h>
#include <vramscope/log.h>
#include <vramscope/resource.h>
#include <vramscope/runtimes.h>
#include <vramscope/status.h>
#include <vramscope/suballocators.h>
#include <vramscope/tracking.h>

#endif
