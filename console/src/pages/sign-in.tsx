import { Alert, Button, Card, CardBody, Form } from "@patternfly/react-core";
import { useEffect, useState } from "react";
import type { SignIn } from "#features/console/protocol";
import mark from "../mark.svg";
import { Field } from "../parts/dialog.tsx";
import { Command, sentence } from "../parts/text.tsx";

export function SignInPage({ problem, onSignIn }: { problem?: string; onSignIn(proof: SignIn): void }) {
  const [token, setToken] = useState("");
  useEffect(() => {
    document.title = "Sign in · Berth";
  }, []);
  return (
    <main className="sign-in">
      <Card isLarge>
        <CardBody className="stack">
          <h1 className="brand">
            <img src={mark} alt="" />
            Sign in to Berth
          </h1>
          {problem && <Alert variant="danger" isInline role="alert" component="p" title={sentence(problem)} />}
          <p>This prints a link that signs you in:</p>
          <Command>berth console</Command>
          <Form
            onSubmit={(event) => {
              event.preventDefault();
              onSignIn({ token: token.trim() });
            }}
          >
            <Field label="Or paste a token" type="password" value={token} onValue={setToken} />
            <Button type="submit" isDisabled={token.trim() === ""}>
              Sign in
            </Button>
          </Form>
          <p className="subtle small">
            <code>oc whoami -t</code> prints yours.
          </p>
        </CardBody>
      </Card>
    </main>
  );
}
