// What the console's pages and the OAuth server agree on. The pages import this file, so it imports nothing.

export const AUTHORIZE_PATH = "/oauth/authorize";
/** Takes the query of an authorization request, and sends the browser to the identity provider. */
export const PROVIDER_PATH = "/oauth/provider";
export const METHODS_PATH = "/oauth/methods";

export const CONSOLE_CLIENT = "console";
/** The console's page that asks who is signing in for `oc login --web`. */
export const AUTHORIZE_PAGE = "/console/authorize";
/** Where the console gets its code. */
export const CONSOLE_CALLBACK = "/console/signed-in";

/** The ways to sign in that a server has. */
export interface SignInMethods {
  password: boolean;
  /** The identity provider's display name. */
  provider?: string;
}

/** What a user types. */
export interface PasswordProof {
  user: string;
  password: string;
}
