openapi: 3.0.3
info:
  title: rollrank read API
  version: "1"
  description: >-
    Reads rollrank's leaderboards. Ranks start at 1. Each reply is one snapshot of the board, or of
    each shard where a board is split over several.
security:
  - {}
  - token: []
paths:
  /v1/boards:
    get:
      operationId: listBoards
      summary: The boards and their periods
      parameters:
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The boards, in the order of the configuration.
          content:
            application/json:
              schema:
                type: object
                required: [boards]
                properties:
                  boards: {type: array, items: {$ref: "#/components/schemas/Board"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/boards/{board}/top:
    get:
      operationId: getTop
      summary: A page of a board
      parameters:
        - $ref: "#/components/parameters/board"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/ranking"
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 1000, default: 10}
        - name: offset
          in: query
          description: How many members to skip.
          schema: {type: integer, minimum: 0, maximum: 2000000000, default: 0}
      responses:
        "200":
          description: The page, which is empty past the end of the board.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boards/{board}/members/{member}:
    get:
      operationId: getMember
      summary: One member's standing
      parameters:
        - $ref: "#/components/parameters/board"
        - name: member
          in: path
          required: true
          description: Percent-encoded. URLs cannot carry `.` and `..` here, so read those as a friends list.
          schema: {type: string}
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/ranking"
        - name: around
          in: query
          description: How many neighbours to return on each side.
          schema: {type: integer, minimum: 0, maximum: 100, default: 0}
      responses:
        "200":
          description: The standing.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Standing"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boards/{board}/members:
    get:
      operationId: getFriends
      summary: A friends list, ranked
      parameters:
        - $ref: "#/components/parameters/board"
        - name: member
          in: query
          required: true
          description: Once for each member.
          schema: {type: array, minItems: 1, maxItems: 250, items: {type: string}}
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/ranking"
      responses:
        "200":
          description: The listed members, in rank order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/FriendList"}
        default: {$ref: "#/components/responses/Error"}
  /v1/boards/{board}/scopes:
    get:
      operationId: listScopes
      summary: The scopes of a scoped board in one period
      parameters:
        - $ref: "#/components/parameters/board"
        - $ref: "#/components/parameters/at"
        - name: prefix
          in: query
          description: Only scopes that start with this.
          schema: {type: string}
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      responses:
        "200":
          description: The first scopes, in byte order.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ScopeList"}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Required when `http.token` is set.
  parameters:
    board:
      name: board
      in: path
      required: true
      schema: {type: string}
    scope:
      name: scope
      in: query
      description: Required on a scoped board, and refused on any other.
      schema: {type: string}
    at:
      name: at
      in: query
      description: >-
        A date (2023-12-25), a date-time (in the board's zone unless it names one) or a period's label
        (20231225, 2023122513, 2023W52, 202312, all). On an hourly board a date means its last hour so
        far. The default is now.
      schema: {type: string}
    ranking:
      name: ranking
      in: query
      description: "`ordinal` numbers members 1, 2, 3, 4. `competition` gives equal scores one rank: 1, 2, 2, 4."
      schema: {type: string, enum: [ordinal, competition], default: ordinal}
  responses:
    Error:
      description: |
        - 400 `bad_request`: a parameter is wrong.
        - 401 `unauthorized`: the token is missing or wrong.
        - 404 `unknown_board`, `unknown_member`, `not_found`.
        - 405 `method_not_allowed`: only GET and HEAD are served.
        - 409 `period_not_built`: an incremental board has no such window yet.
        - 409 `board_mismatch`: Redis does not hold the board as it is configured.
        - 410 `period_expired`: the period is past the board's `keep`.
        - 414 `url_too_long`: over 256 KiB.
        - 503 `unavailable`: Redis failed or took more than 5 seconds. Try again.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
  schemas:
    Error:
      type: object
      required: [code, error]
      properties:
        code:
          type: string
          enum: [bad_request, unauthorized, unknown_board, unknown_member, not_found, method_not_allowed,
                 period_not_built, board_mismatch, period_expired, url_too_long, unavailable]
        error: {type: string, description: "The cause, for people."}
    Period:
      type: object
      required: [label, start, end]
      properties:
        label: {type: string, description: The last part of the Redis key., example: "20231225"}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time, description: The first instant after the period.}
        previous: {type: string, description: "The label of the period before, while it is kept."}
        next: {type: string, description: "The label of the period after, once it has begun."}
    CompleteFrom:
      type: string
      format: date-time
      description: Earlier events may be missing from the board. The start of 1970 when its topics were read whole.
    Board:
      type: object
      required: [name, window, timezone, strategy, op, order, ties, decimals, scoped, period, complete_from]
      properties:
        name: {type: string}
        window: {type: string, example: 7d}
        timezone: {type: string, example: Asia/Shanghai}
        strategy: {type: string, enum: [fanout, incremental]}
        op: {type: string, enum: [sum, max, min, latest]}
        order: {type: string, enum: [desc, asc]}
        ties: {type: string, enum: [member, first]}
        decimals: {type: integer}
        scoped: {type: boolean}
        from: {type: string, format: date-time, description: The start of a campaign.}
        until: {type: string, format: date-time, description: The end of a campaign.}
        period: {$ref: "#/components/schemas/Period"}
        complete_from: {$ref: "#/components/schemas/CompleteFrom"}
    Heading:
      type: object
      required: [board, period, total, as_of, complete_from]
      properties:
        board: {type: string}
        scope: {type: string}
        period: {$ref: "#/components/schemas/Period"}
        total: {type: integer, description: How many members the board has in this period.}
        as_of: {type: string, format: date-time, description: "When the board was read, by Redis's clock."}
        complete_from: {$ref: "#/components/schemas/CompleteFrom"}
    Row:
      type: object
      required: [rank, member, score]
      properties:
        rank: {type: integer, minimum: 1, description: On the whole board.}
        member: {type: string}
        score: {type: number, description: "Exact, with all of the board's decimals. Parse it as a decimal to keep it so."}
    Page:
      allOf:
        - $ref: "#/components/schemas/Heading"
        - type: object
          required: [entries]
          properties:
            entries: {type: array, items: {$ref: "#/components/schemas/Row"}}
    Standing:
      allOf:
        - $ref: "#/components/schemas/Heading"
        - $ref: "#/components/schemas/Row"
        - type: object
          required: [percentile, gap, above, below]
          properties:
            percentile:
              type: number
              minimum: 0
              maximum: 100
              description: The share of members at this rank or behind it, rounded down to two decimals. Rank 1 has 100.
            gap:
              type: number
              minimum: 0
              nullable: true
              description: The distance to the score of the next better rank. Null at rank 1.
            above: {type: array, items: {$ref: "#/components/schemas/Row"}}
            below: {type: array, items: {$ref: "#/components/schemas/Row"}}
    Friend:
      allOf:
        - $ref: "#/components/schemas/Row"
        - type: object
          required: [list_rank]
          properties:
            list_rank: {type: integer, minimum: 1, description: Among the listed members.}
    FriendList:
      allOf:
        - $ref: "#/components/schemas/Heading"
        - type: object
          required: [entries, missing]
          properties:
            entries: {type: array, items: {$ref: "#/components/schemas/Friend"}}
            missing: {type: array, items: {type: string}, description: The listed members who are not on the board.}
    ScopeList:
      type: object
      required: [board, period, scopes, more]
      properties:
        board: {type: string}
        period: {$ref: "#/components/schemas/Period"}
        scopes: {type: array, items: {type: string}}
        more: {type: boolean, description: Whether the limit cut the list. A longer prefix finds the rest.}
