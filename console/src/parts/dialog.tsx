import {
  Alert,
  AlertActionCloseButton,
  AlertGroup,
  Button,
  type ButtonProps,
  Form,
  FormGroup,
  Modal,
  ModalBody,
  ModalFooter,
  ModalHeader,
  TextInput,
  type TextInputProps,
} from "@patternfly/react-core";
import { createContext, type ReactNode, use, useId, useState } from "react";
import { useLocation } from "wouter";
import { messageOf } from "#core/support/errors";
import { refreshAll } from "../api/changes.ts";
import { hasCode } from "../api/http.ts";
import { sentence } from "./text.tsx";

const Host = createContext({ show(_dialog: ReactNode) {}, tell(_news: string) {} });

/** A dialog lives here and not under its button, so a live update cannot change what the user is about to confirm. */
export function Dialogs({ children }: { children: ReactNode }) {
  const [location] = useLocation();
  const [open, setOpen] = useState<{ dialog: ReactNode; location: string }>();
  const [news, tell] = useState<string>();
  if (open && open.location !== location) setOpen(undefined);
  const dismiss = () => tell(undefined);
  return (
    <Host value={{ show: (dialog) => setOpen({ dialog, location }), tell }}>
      {children}
      {open?.dialog}
      <AlertGroup isToast isLiveRegion>
        {news && (
          <Alert
            key={news}
            variant="success"
            component="p"
            title={news}
            timeout={5000}
            onTimeout={dismiss}
            actionClose={<AlertActionCloseButton onClose={dismiss} />}
          />
        )}
      </AlertGroup>
    </Host>
  );
}

export function Opens({ dialog, ...button }: { dialog: ReactNode } & ButtonProps) {
  const { show } = use(Host);
  return <Button variant="secondary" size="sm" {...button} onClick={() => show(dialog)} />;
}

interface ConfirmProps {
  title: string;
  verb: string;
  isDanger?: boolean;
  /** False until the dialog can say what will be affected. */
  isReady?: boolean;
  /** Performs the action, and returns the message to show. */
  act(): Promise<string>;
  children: ReactNode;
}

/** Says what an action will do, and does it when the user agrees. */
export function Confirm({ title, verb, isDanger, isReady = true, act, children }: ConfirmProps) {
  const { show, tell } = use(Host);
  const id = useId();
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: unknown }>({});
  const close = () => show(undefined);

  async function submit(): Promise<void> {
    if (isBusy || !isReady) return;
    setState({ isBusy: true });
    try {
      tell(await act());
      close();
    } catch (error) {
      setState({ error });
    }
    refreshAll();
  }

  return (
    <Modal isOpen variant="small" onClose={close} aria-labelledby={`${id}-title`}>
      <ModalHeader title={title} labelId={`${id}-title`} titleIconVariant={isDanger ? "warning" : undefined} />
      <ModalBody tabIndex={0}>
        <Form
          id={id}
          className="wraps"
          onSubmit={(event) => {
            event.preventDefault();
            void submit();
          }}
        >
          {children}
          {Boolean(error) && (
            <Alert
              variant="danger"
              isInline
              role="alert"
              component="p"
              title={hasCode(error, 403) ? "You may not do this" : "That did not work"}
            >
              {sentence(messageOf(error))}
            </Alert>
          )}
        </Form>
      </ModalBody>
      <ModalFooter>
        <Button
          type="submit"
          form={id}
          variant={isDanger ? "danger" : "primary"}
          isLoading={isBusy}
          isAriaDisabled={!isReady}
        >
          {verb}
        </Button>
        <Button variant="link" onClick={close}>
          Go back
        </Button>
      </ModalFooter>
    </Modal>
  );
}

type FieldProps = { label: string; onValue(value: string): void } & Omit<TextInputProps, "ref">;

export function Field({ label, onValue, ...input }: FieldProps) {
  const id = useId();
  return (
    <FormGroup label={label} fieldId={id}>
      <TextInput id={id} autoComplete="off" {...input} onChange={(_, value) => onValue(value)} />
    </FormGroup>
  );
}

export function Effects({ of, none }: { of: string[]; none: string }) {
  if (of.length === 0) return <p>{none}</p>;
  return (
    <ul className="bullets">
      {of.map((effect) => (
        <li key={effect}>{effect}</li>
      ))}
    </ul>
  );
}
