<?php

declare(strict_types=1);

return [
    'default' => 'octane',
    'stores' => [
        'octane' => [
            'driver' => 'larder',
            'name' => env('LARDER_NAME', 'shop'),
            'size' => env('LARDER_SIZE', '32MiB'),
            'dir' => env('LARDER_DIR'),
            'redis' => env('LARDER_REDIS'),
        ],
    ],
];
