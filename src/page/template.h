/* The page before its data and after it, which the build makes from web/. */
#pragma once

extern const char vrs_page_head[], vrs_page_tail[];
