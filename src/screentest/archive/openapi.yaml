# The calls that screentest makes to Immich 2.0 and later, with only the fields that it sends or reads.
# Enums are plain strings, so that a newer server's new values cannot break the client.
# GET /assets/{id}/original is left out: a generated call cannot stream, so Immich.download makes it by hand.
# After a change, run scripts/generate-immich-client.
openapi: 3.0.3
info: {title: Immich as screentest uses it, version: "1"}
security: [{key: []}]
paths:
  /server/version:
    get:
      operationId: getVersion
      responses:
        "200": {description: The version., content: {application/json: {schema: {$ref: "#/components/schemas/Version"}}}}
  /api-keys/me:
    get:
      operationId: getOwnKey
      responses:
        "200": {description: The key in use., content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}}
  /assets/bulk-upload-check:
    post:
      operationId: checkUploads
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Checksums"}}}}
      responses:
        "200": {description: What is known., content: {application/json: {schema: {$ref: "#/components/schemas/Checks"}}}}
  /assets:
    post:
      operationId: uploadAsset
      requestBody: {required: true, content: {multipart/form-data: {schema: {$ref: "#/components/schemas/Upload"}}}}
      responses:
        "200": {description: A duplicate., content: {application/json: {schema: {$ref: "#/components/schemas/Reference"}}}}
        "201": {description: A new asset., content: {application/json: {schema: {$ref: "#/components/schemas/Reference"}}}}
  /assets/{id}:
    get:
      operationId: getAsset
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: The asset., content: {application/json: {schema: {$ref: "#/components/schemas/Asset"}}}}
    patch:
      operationId: updateAsset
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AssetFields"}}}}
      responses:
        "200": {description: The asset., content: {application/json: {schema: {$ref: "#/components/schemas/Reference"}}}}
    put:
      operationId: updateAssetBefore3
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AssetFields"}}}}
      responses:
        "200": {description: The asset., content: {application/json: {schema: {$ref: "#/components/schemas/Reference"}}}}
  /tags:
    put:
      operationId: upsertTags
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TagList"}}}}
      responses:
        "200":
          description: The tags, new or not.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Reference"}}}}
  /tags/{id}/assets:
    put:
      operationId: tagAssets
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/IdList"}}}}
      responses:
        "200":
          description: A result for each id, failures included.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/ItemResult"}}}}
    delete:
      operationId: untagAssets
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/IdList"}}}}
      responses:
        "200":
          description: A result for each id, failures included.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/ItemResult"}}}}
  /albums:
    get:
      operationId: listAlbums
      responses:
        "200":
          description: All albums. From 3.0 on that includes those that others share.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Album"}}}}
    post:
      operationId: createAlbum
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AlbumFields"}}}}
      responses:
        "201": {description: The new album., content: {application/json: {schema: {$ref: "#/components/schemas/Album"}}}}
  /albums/{id}:
    patch:
      operationId: updateAlbum
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AlbumFields"}}}}
      responses:
        "200": {description: The album., content: {application/json: {schema: {$ref: "#/components/schemas/Album"}}}}
  /albums/{id}/assets:
    put:
      operationId: addToAlbum
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/IdList"}}}}
      responses:
        "200":
          description: A result for each id, failures included.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/ItemResult"}}}}
    delete:
      operationId: removeFromAlbum
      parameters: [{$ref: "#/components/parameters/id"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/IdList"}}}}
      responses:
        "200":
          description: A result for each id, failures included.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/ItemResult"}}}}
  /search/metadata:
    post:
      operationId: searchAssets
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}}
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/Found"}}}}
  /trash/restore/assets:
    post:
      operationId: restoreAssets
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/IdList"}}}}
      responses:
        "200": {description: Restored.}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: x-api-key}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
  schemas:
    Version:
      type: object
      required: [major, minor, patch]
      properties: {major: {type: integer}, minor: {type: integer}, patch: {type: integer}}
    Key:
      type: object
      required: [permissions]
      properties: {permissions: {type: array, items: {type: string}}}
    Reference:
      type: object
      required: [id]
      properties: {id: {type: string}}
    IdList:
      type: object
      required: [ids]
      properties: {ids: {type: array, items: {type: string}}}
    ItemResult:
      type: object
      required: [id, success]
      properties: {id: {type: string}, success: {type: boolean}, error: {type: string}}
    Checksum:
      type: object
      required: [id, checksum]
      properties: {id: {type: string}, checksum: {type: string}}
    Checksums:
      type: object
      required: [assets]
      properties: {assets: {type: array, items: {$ref: "#/components/schemas/Checksum"}}}
    Check:
      type: object
      required: [id]
      properties: {id: {type: string}, assetId: {type: string}, isTrashed: {type: boolean}}
    Checks:
      type: object
      required: [results]
      properties: {results: {type: array, items: {$ref: "#/components/schemas/Check"}}}
    Upload:
      type: object
      required: [fileCreatedAt, fileModifiedAt, assetData, sidecarData]
      properties:
        fileCreatedAt: {type: string}
        fileModifiedAt: {type: string}
        deviceId: {type: string, description: Required before 3.0.}
        deviceAssetId: {type: string, description: Required before 3.0.}
        visibility: {type: string, description: The value archive keeps it off the main timeline.}
        assetData: {type: string, format: binary}
        sidecarData: {type: string, format: binary}
    Exif:
      type: object
      properties:
        description: {type: string, nullable: true}
        exifImageWidth: {type: number, nullable: true, description: Set once the file has been read.}
    Tag:
      type: object
      required: [value]
      properties: {value: {type: string}}
    Asset:
      type: object
      required: [id, ownerId, checksum, isTrashed]
      properties:
        id: {type: string}
        ownerId: {type: string}
        checksum: {type: string, description: SHA-1 in base64.}
        isTrashed: {type: boolean}
        visibility: {type: string}
        exifInfo: {$ref: "#/components/schemas/Exif"}
        tags: {type: array, items: {$ref: "#/components/schemas/Tag"}}
    AssetFields:
      type: object
      properties: {description: {type: string}, visibility: {type: string}}
    TagList:
      type: object
      required: [tags]
      properties: {tags: {type: array, items: {type: string}}}
    Member:
      type: object
      required: [user, role]
      properties: {user: {$ref: "#/components/schemas/Reference"}, role: {type: string}}
    Album:
      type: object
      required: [id, albumName, createdAt]
      properties:
        id: {type: string}
        albumName: {type: string}
        createdAt: {type: string}
        description: {type: string, nullable: true}
        albumThumbnailAssetId: {type: string, nullable: true}
        order: {type: string}
        ownerId: {type: string, description: Before 3.0. Later the owner is among the members.}
        albumUsers: {type: array, items: {$ref: "#/components/schemas/Member"}}
    AlbumFields:
      type: object
      properties:
        albumName: {type: string}
        description: {type: string}
        albumThumbnailAssetId: {type: string}
        order: {type: string}
    Search:
      type: object
      description: From 3.2, filter and cursor replace albumIds and page. A server refuses a mixture.
      required: [size]
      properties:
        size: {type: integer}
        albumIds: {type: array, items: {type: string}}
        page: {type: integer}
        filter: {$ref: "#/components/schemas/Filter"}
        cursor: {type: string}
    Filter:
      type: object
      required: [albumIds, trashedAt]
      properties:
        albumIds: {$ref: "#/components/schemas/AnyId"}
        trashedAt: {$ref: "#/components/schemas/ExactDate"}
    AnyId:
      type: object
      required: [any]
      properties: {any: {type: array, items: {type: string}}}
    ExactDate:
      type: object
      required: [eq]
      properties: {eq: {type: string, nullable: true}}
    Page:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Reference"}}
        nextPage: {type: string, nullable: true}
        nextCursor: {type: string, nullable: true, description: Only from a server that applies a filter.}
    Found:
      type: object
      required: [assets]
      properties: {assets: {$ref: "#/components/schemas/Page"}}
