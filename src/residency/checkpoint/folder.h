/* Picking the model among a folder's files. */
#pragma once

#include "residency/checkpoint/checkpoint.h"

/* `choice` is NULL, or part of a file's name. What is passed over goes into the notes. */
vrs_status vrs_read_model_folder(vrs_checkpoint *checkpoint, const char *folder,
                                 const char *choice);
