import { Breadcrumb, BreadcrumbItem, Card, CardBody, PageSection, Title } from "@patternfly/react-core";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Link } from "wouter";

interface FrameProps {
  title: string;
  /** The pages above this one, as pairs of a title and a path. */
  above?: [string, string][];
  badge?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  tabs?: ReactNode;
  children: ReactNode;
}

let isFirstPage = true;

export function Frame({ title, above = [], badge, about, actions, tabs, children }: FrameProps) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · Berth`;
  }, [title]);
  // As after a real navigation, the keyboard and a screen reader start at the top.
  useEffect(() => {
    if (!isFirstPage) heading.current?.focus();
    isFirstPage = false;
  }, []);

  return (
    <PageSection isFilled hasBodyWrapper={false} className="frame">
      <header>
        {above.length > 0 && (
          <Breadcrumb>
            {above.map(([text, href]) => (
              <BreadcrumbItem
                key={href}
                render={({ className }) => (
                  <Link href={href} className={className}>
                    {text}
                  </Link>
                )}
              />
            ))}
          </Breadcrumb>
        )}
        <div className="row spread">
          <div className="row">
            <h1 ref={heading} tabIndex={-1}>
              {title}
            </h1>
            {badge}
          </div>
          <div className="row">{actions}</div>
        </div>
        {about && <p className="subtle">{about}</p>}
        {tabs}
      </header>
      {children}
    </PageSection>
  );
}

export function Panel({ title, actions, children }: { title: string; actions?: ReactNode; children: ReactNode }) {
  const id = useId();
  return (
    <Card component="section" aria-labelledby={id} className="panel">
      <CardBody className="stack">
        <div className="row spread">
          <Title headingLevel="h2" size="lg" id={id}>
            {title}
          </Title>
          {actions && <div className="row">{actions}</div>}
        </div>
        {children}
      </CardBody>
    </Card>
  );
}

/** A list of names and values. An entry with no value is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
