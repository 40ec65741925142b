/** The names by which the engine finds its way around a SavedModel of ours. */

export const SERVING_TAG = "serve";
/** Takes every variable's value, by name. */
export const WRITE_STATE = "write_state";
/** Gives every variable's value, by name. */
export const READ_STATE = "read_state";
