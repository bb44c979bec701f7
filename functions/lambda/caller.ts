// Names the sender of a request in the same way over HTTP and SQS.
import type { APIGatewayProxyEventV2, SQSRecord } from "aws-lambda";

interface IamContext {
  authorizer?: { iam?: { userId?: string; cognitoIdentity?: { identityId?: string } | null } };
}

/** A role's id comes with the name of a session, and a retry may come from another session. */
const withoutSession = (userId: string | undefined): string | undefined =>
  userId?.replace(/^(AROA\w+):.*/s, "$1");

export function callerOfHttp({ requestContext }: APIGatewayProxyEventV2): string | undefined {
  const { userId, cognitoIdentity } = (requestContext as IamContext).authorizer?.iam ?? {};
  // All users of a Cognito identity pool share a role.
  return cognitoIdentity?.identityId ?? withoutSession(userId);
}

export const callerOfMessage = ({ attributes }: SQSRecord): string | undefined =>
  withoutSession(attributes.SenderId);
