export const DEFAULT_WEIGHT = 100;
export const MAX_WEIGHT = 256;
