# `npm run deploy` and `npm run demo` copy this file next to the bundled handlers and run osls there.
service: lockstile-shop
frameworkVersion: "4"
configValidationMode: error

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  memorySize: 512
  # At 29 s or less a lease outlasts the invocation, so it needs no renewal.
  timeout: 20
  logRetentionInDays: 14
  environment:
    UPSTASH_REDIS_REST_URL: ${env:UPSTASH_REDIS_REST_URL}
    UPSTASH_REDIS_REST_TOKEN: ${env:UPSTASH_REDIS_REST_TOKEN}

plugins:
  - serverless-offline

package:
  excludeDevDependencies: false
  patterns: ["!**", "functions/lambda/*.mjs"]

functions:
  deduct-stock:
    handler: functions/lambda/deduct-stock.handler
    events:
      - httpApi: { method: POST, path: /orders, authorizer: { type: aws_iam } }

  flash-sale:
    handler: functions/lambda/flash-sale.handler
    events:
      - httpApi: { method: POST, path: /claims, authorizer: { type: aws_iam } }

  get-stock:
    handler: functions/lambda/get-stock.handler
    events:
      - httpApi: { method: GET, path: /stock, authorizer: { type: aws_iam } }

  restock:
    handler: functions/lambda/restock.handler
    events:
      - httpApi: { method: POST, path: /restocks, authorizer: { type: aws_iam } }

  order-queue:
    handler: functions/lambda/order-queue.handler
    events:
      - sqs:
          arn: !GetAtt OrderQueue.Arn
          batchSize: 10
          # Orders for one SKU take turns, so more consumers would only wait and use up their receives.
          maximumConcurrency: 10
          functionResponseType: ReportBatchItemFailures

  stock-take:
    handler: functions/lambda/stock-take.handler
    events:
      - schedule: cron(0 3 * * ? *)

resources:
  Resources:
    OrderQueue:
      Type: AWS::SQS::Queue
      Properties:
        # Six times the function's timeout, which leaves room for throttled invocations.
        VisibilityTimeout: 120
        RedrivePolicy:
          deadLetterTargetArn: !GetAtt OrderDeadLetterQueue.Arn
          maxReceiveCount: 5
    OrderDeadLetterQueue:
      Type: AWS::SQS::Queue
      Properties:
        MessageRetentionPeriod: 1209600 # 14 days, the most that SQS allows
  Outputs:
    OrderQueueUrl:
      Value: !Ref OrderQueue
    OrderDeadLetterQueueUrl:
      Value: !Ref OrderDeadLetterQueue
