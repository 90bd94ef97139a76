/** Where the API server calls each of Berth's admission webhooks. */
export const WEBHOOK_PATHS = {
  namespaces: "/admission/namespaces",
  serviceAccounts: "/admission/serviceaccounts",
} as const;
