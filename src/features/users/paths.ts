/** Where a cluster's API server has tokens checked. */
export const TOKEN_WEBHOOK_PATH = "/authentication/tokenreviews";
